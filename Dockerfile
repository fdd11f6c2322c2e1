FROM python:3.13-slim AS build
# Such as: --build-arg EXTRAS=local,serve
ARG EXTRAS=""
COPY . /opt/agent-source
RUN python -m venv /opt/agent \
    && /opt/agent/bin/pip install --no-cache-dir "/opt/agent-source${EXTRAS:+[$EXTRAS]}"

FROM python:3.13-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends git libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 agent \
    && install -d -o agent -g agent /workspace
# The user owns the environment, and the source stays, so that `agent plugins install` works in a derived image.
COPY --from=build --chown=agent:agent /opt /opt
ENV PATH="/opt/agent/bin:$PATH"
USER agent
WORKDIR /workspace
ENTRYPOINT ["agent"]
