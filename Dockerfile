# Takes the place of the official ZooKeeper image. See docs/installing.md.
FROM rust:1.100-bookworm AS build
WORKDIR /source
COPY . .
RUN scripts/package tarball --fast --output /packages \
    && mkdir /opt/rookery \
    && tar -xzf /packages/rookery-*.tar.gz -C /opt/rookery --strip-components=1

FROM debian:bookworm-slim
# Kerberos needs the library. Probes written for the official image use nc and wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgssapi-krb5-2 netcat-openbsd wget \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 1000 zookeeper \
    && useradd --uid 1000 --gid 1000 --no-create-home zookeeper \
    && install -d -o zookeeper -g zookeeper /conf /data /datalog /logs
COPY --from=build /opt/rookery /opt/rookery
COPY packaging/docker-entrypoint.sh /

# Also for `docker exec`, which passes the entry point by.
ENV PATH=/opt/rookery/bin:$PATH \
    ZOOCFGDIR=/conf \
    ZOO_CONF_DIR=/conf \
    ZOO_DATA_DIR=/data \
    ZOO_DATA_LOG_DIR=/datalog \
    ZOO_LOG_DIR=/logs
WORKDIR /opt/rookery
VOLUME ["/data", "/datalog", "/logs"]
EXPOSE 2181 2888 3888 8080
ENTRYPOINT ["/docker-entrypoint.sh"]
CMD ["zkServer.sh", "start-foreground"]
