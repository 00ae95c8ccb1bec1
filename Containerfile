# podman build -t localhost/gleaner:0.1.0 .      (or: docker build -f Containerfile ...)
ARG BASE=debian:12-slim

FROM $BASE AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
COPY . /src
RUN make -C /src deb DEBDIR=/out

FROM $BASE
COPY --from=build /out /out
# Koordinator's chart starts /koordlet.
RUN apt-get update && apt-get install -y --no-install-recommends /out/gleaner_*.deb && \
    rm -rf /out /var/lib/apt/lists/* && ln -s /usr/bin/gleaner /koordlet
ENTRYPOINT ["gleaner"]
