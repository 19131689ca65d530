import js from "@eslint/js";

// no-undef is off because tsc, which knows the browser and Node globals, reports undefined names.
export default [js.configs.recommended, { rules: { "no-undef": "off", eqeqeq: "error" } }];
