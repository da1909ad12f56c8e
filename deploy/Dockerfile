# The server. Build it from the repository's root:
#   docker build -f deploy/Dockerfile -t registry.example.com/prestage:0.1.0 .
ARG BUILDER=rust:1.95-bookworm
ARG BASE=debian:bookworm-slim

FROM $BUILDER AS build
COPY . /source
RUN cargo install --locked --path /source/host/cli --root /usr/local

FROM $BASE
# Git fetches repositories, and is lent to each sandbox. Tini reaps what it leaves behind.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 7433 --user-group --create-home --home-dir /var/lib/prestage prestage
COPY --from=build /usr/local/bin/prestage /usr/local/bin/
USER 7433
ENV PRESTAGE_HOME=/var/lib/prestage/state PRESTAGE_LISTEN=0.0.0.0:7433
EXPOSE 7433
ENTRYPOINT ["tini", "--", "prestage"]
CMD ["serve"]
