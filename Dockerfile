# One image with the relay, the agents, the harness and the test packs. docs/deployment.md describes it.

# Needs Rust and a C compiler.
ARG BUILD_IMAGE=rust:1.100-bookworm
# Needs bash, GNU sed, the usual shell tools, and a C library at least as new as the build image's.
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin relay --bin microagent --bin partner-agent --bin harness \
    && install -D -t /out/libexec/relaylab target/release/harness \
    && install -D -t /out/bin target/release/relay target/release/microagent target/release/partner-agent docker/* \
    && mkdir -p target/dist /out/share/relaylab \
    && mv target/dist /out/share/relaylab/agents \
    && rm -r target

FROM ${RUNTIME_IMAGE}
# A new volume takes its owner from the folder that it is mounted on.
RUN echo 'relaylab:x:10001:10001::/home/relaylab:/bin/sh' >> /etc/passwd \
    && echo 'relaylab:x:10001:' >> /etc/group \
    && install -d -o 10001 -g 10001 -m 700 /home/relaylab /data /join /state
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out /usr/local
COPY --chown=10001:10001 test-packs /home/relaylab/test-packs
# The static agents that `cargo xtask dist` had made when the image was built, for devices that join.
ENV RELAYLAB_AGENTS_DIR=/usr/local/share/relaylab/agents
USER 10001:10001
WORKDIR /home/relaylab
EXPOSE 7070 7080
CMD ["relay", "--listen", "0.0.0.0:7070", "--web-listen", "0.0.0.0:7080", "--data-dir", "/data"]
