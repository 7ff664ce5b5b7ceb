# Builds an image that runs `thingstead serve` on the embedded store. docs/installing.md says how to run the image.
ARG RUST_IMAGE=rust:1.95-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${RUST_IMAGE} AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package thingstead

FROM ${BASE_IMAGE}
# `serve --aws` and `init` trust the system's certificates, which the slim image lacks.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/thingstead /usr/local/bin/
RUN install --directory --owner=10001 --group=10001 --mode=700 /data
USER 10001:10001
# The data folder is /data/thingstead-data, where the other commands look for the operator's token.
WORKDIR /data
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["thingstead"]
CMD ["serve", "--listen", "0.0.0.0:8080"]
