# From the root of the checkout:
#   docker build -f docker/Dockerfile -t sidepost:0.2.0 .
#   docker build -f docker/Dockerfile --target deb --output . .    # the Debian 13 package instead

ARG BASE=debian:13-slim

FROM $BASE AS packages
WORKDIR /src
COPY scripts/lib/common.sh scripts/lib/install.sh scripts/lib/dependencies.sh \
    scripts/lib/librdkafka.sh scripts/lib/
COPY scripts/lib/librdkafka-patches scripts/lib/librdkafka-patches
RUN bash -ec '. scripts/lib/dependencies.sh; ensure_build_packages_installed; \
    ensure_packages_installed ccache dpkg-dev file'

FROM packages AS build
RUN bash -ec '. scripts/lib/dependencies.sh; ensure_librdkafka_installed'
COPY . .
RUN --mount=type=cache,target=/root/.cache/ccache \
    CMAKE_CXX_COMPILER_LAUNCHER=ccache scripts/build \
    && cpack --config build/CPackConfig.cmake -B /packages

FROM scratch AS deb
COPY --from=build /packages/*.deb /

FROM $BASE
RUN --mount=from=deb,target=/packages \
    apt-get update \
    && apt-get install -y --no-install-recommends /packages/*.deb \
    && apt-get clean && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /nonexistent --shell /usr/sbin/nologin sidepost
# Numeric, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
ENV SIDEPOST_CONFIG=/etc/sidepost/topology.yaml
EXPOSE 9420
ENTRYPOINT ["sidepost"]
CMD ["run"]
