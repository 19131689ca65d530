# The two services of examples/demo, for compose.yaml and the examples in deploy/.

ARG BASE=debian:13-slim

FROM $BASE AS stubs
COPY scripts/lib /src/scripts/lib
COPY proto /src/proto
RUN bash -ec '. /src/scripts/lib/demo.sh; generate_demo_stubs /stubs'

FROM $BASE
RUN --mount=from=stubs,source=/src,target=/src \
    bash -ec '. /src/scripts/lib/demo.sh; ensure_demo_packages_installed' \
    && apt-get clean && rm -rf /var/lib/apt/lists/*
WORKDIR /app
COPY --from=stubs /stubs .
COPY examples/demo/*.py ./
USER 10001:10001
ENTRYPOINT ["python3"]
