# The bridge, without agents. From the repository's root: docker build -f deploy/Dockerfile -t sidekicks-bridge .
FROM debian:trixie-slim AS build
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates python3-venv
COPY . /src
RUN python3 -m venv /opt/sidekicks-bridge \
 && /opt/sidekicks-bridge/bin/pip install --no-cache-dir -c /src/constraints.txt '/src[postgres]'

FROM debian:trixie-slim
# ssh and kubectl lead to the agents. A new volume takes its owner from the folder that it covers.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates kubectl openssh-client python3 tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 1000 --create-home sidekicks \
 && install -d -o sidekicks -g sidekicks -m 700 /var/lib/sidekicks /home/sidekicks/.ssh
COPY --from=build /opt/sidekicks-bridge /opt/sidekicks-bridge
ENV PATH=/opt/sidekicks-bridge/bin:/usr/local/bin:/usr/bin:/bin
USER 1000:1000
WORKDIR /etc/sidekicks
EXPOSE 8710
ENTRYPOINT ["tini", "--", "sidekicks-bridge"]
CMD ["run"]
