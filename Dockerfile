# The default target is the App server (docs/hosting.md). `--target run` is `ralph run` with an agent (docs/local.md).

FROM node:22-bookworm-slim AS agent-cli
ARG AGENT_PACKAGE=@anthropic-ai/claude-code@2.1.358
# From version 12 on, npm skips install scripts that are not allowed by name, and still succeeds.
# hadolint ignore=DL3016
RUN name="$(node -p 'process.argv[1].replace(/(?<=.)@.*/, "")' "$AGENT_PACKAGE")" \
    && npm install --global --prefix /opt/agent --no-audit --no-fund --allow-scripts="$name" "$AGENT_PACKAGE" \
    && for program in /opt/agent/bin/*; do "$program" --version || exit; done

FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY docker/requirements.txt docker/
RUN python -m venv /opt/ralph \
    && /opt/ralph/bin/pip install --no-cache-dir --require-hashes --requirement docker/requirements.txt
COPY . .
RUN /opt/ralph/bin/pip install --no-cache-dir --no-deps . && /opt/ralph/bin/pip check

FROM python:3.11-slim-bookworm AS base
# Debian removes superseded versions from its archive, so a pinned one would soon fail to install.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home ralph
COPY --from=build /opt/ralph /opt/ralph
ENV PATH=/opt/ralph/bin:$PATH PYTHONUNBUFFERED=1

FROM base AS run
# For confinement, which also needs the container to allow user namespaces (docs/security.md).
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends bubblewrap && rm -rf /var/lib/apt/lists/*
COPY --from=agent-cli /usr/local /opt/node
COPY --from=agent-cli /opt/agent /opt/agent
# The container runs as whoever owns the mounted checkout, and any such user needs a home.
RUN install -d -m 1777 /home/agent
ENV PATH=/opt/agent/bin:$PATH:/opt/node/bin HOME=/home/agent
USER 10001
WORKDIR /project
ENTRYPOINT ["tini", "--", "ralph", "run"]

FROM base AS server
ENV RALPH_HOST=0.0.0.0 RALPH_PORT=8080
USER 10001
EXPOSE 8080
HEALTHCHECK --interval=30s --timeout=5s --start-period=15s \
    CMD ["python", "-m", "ralph_bot.server.probe"]
ENTRYPOINT ["tini", "--", "ralph"]
CMD ["serve"]
