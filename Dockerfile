# The image of kube-app-manager, the Application controller.
FROM rust:1.95-trixie AS build
WORKDIR /source
COPY . .
# With --workspace, the dependencies have the features that the benchmark measures.
RUN cargo build --release --locked --workspace --bin kube-app-manager

FROM gcr.io/distroless/cc-debian13
# Upstream's manifests name this path, and its image runs as nobody.
COPY --from=build /source/target/release/kube-app-manager /kube-app-manager
USER 65534:65534
ENTRYPOINT ["/kube-app-manager"]
