# A relay, two agents and a partner. `docker compose up` prints how to sign in; docs/deployment.md lists the variables.

x-service: &service
  build:
    context: .
    args:
      BUILD_IMAGE: ${RELAYLAB_BUILD_IMAGE:-rust:1.95-bookworm}
      RUNTIME_IMAGE: ${RELAYLAB_RUNTIME_IMAGE:-debian:bookworm-slim}
  # Reaps what tests leave behind.
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-health: &health
  interval: 5s
  timeout: 5s
  retries: 3
  start_period: 2m

x-agent: &agent
  <<: *service
  environment:
    RELAYLAB_CA_FILE: /join/relay.pem
    # Docker hands the host's proxy settings to containers, and no proxy knows this name.
    NO_PROXY: relay
  depends_on:
    relay:
      condition: service_healthy
  healthcheck:
    <<: *health
    test: [CMD, check-agent]

services:
  relay:
    <<: *service
    # Each port has the same number inside and out, because the relay puts its own ports in the URLs that it gives out.
    command:
      - start-relay
      - --listen=0.0.0.0:${RELAYLAB_PORT:-7070}
      - --web-listen=0.0.0.0:${RELAYLAB_WEB_PORT:-7080}
      - --plain-listen=0.0.0.0:${RELAYLAB_LOCAL_PORT:-7071}
      - --server-ports=${RELAYLAB_SERVER_PORTS:-7100-7139}
      - --data-dir=/data
      - --join-dir=/join
    ports:
      - ${RELAYLAB_LAN_ADDRESS:-0.0.0.0}:${RELAYLAB_PORT:-7070}:${RELAYLAB_PORT:-7070}
      - ${RELAYLAB_LAN_ADDRESS:-0.0.0.0}:${RELAYLAB_WEB_PORT:-7080}:${RELAYLAB_WEB_PORT:-7080}
      - ${RELAYLAB_LAN_ADDRESS:-0.0.0.0}:${RELAYLAB_SERVER_PORTS:-7100-7139}:${RELAYLAB_SERVER_PORTS:-7100-7139}
      - ${RELAYLAB_LAN_ADDRESS:-0.0.0.0}:${RELAYLAB_SERVER_PORTS:-7100-7139}:${RELAYLAB_SERVER_PORTS:-7100-7139}/udp
      - 127.0.0.1:${RELAYLAB_LOCAL_PORT:-7071}:${RELAYLAB_LOCAL_PORT:-7071}
    environment:
      RELAYLAB_PUBLIC_URL: ${RELAYLAB_PUBLIC_URL:-}
      RELAYLAB_PUBLIC_WEB_URL: ${RELAYLAB_PUBLIC_WEB_URL:-}
      # For `docker compose exec relay harness`.
      RELAYLAB_URL: http://127.0.0.1:${RELAYLAB_LOCAL_PORT:-7071}
    volumes: ["data:/data", "join:/join"]
    # Longer than the relay gives requests in flight.
    stop_grace_period: 15s
    healthcheck:
      <<: *health
      test: [CMD, check-relay, "${RELAYLAB_LOCAL_PORT:-7071}"]

  agent-1:
    <<: *agent
    command:
      - microagent
      - --state-dir=/state
      - --enroll-token-file=/join/enroll-token
      - --relay=https://relay:${RELAYLAB_PORT:-7070}
      - --name=agent-1
      - --tag=docker
    volumes: ["agent-1:/state", "join:/join:ro"]

  agent-2:
    <<: *agent
    command:
      - microagent
      - --state-dir=/state
      - --enroll-token-file=/join/enroll-token
      - --relay=https://relay:${RELAYLAB_PORT:-7070}
      - --name=agent-2
      - --tag=docker
    volumes: ["agent-2:/state", "join:/join:ro"]

  partner:
    <<: *agent
    command:
      - partner-agent
      - --state-dir=/state
      - --enroll-token-file=/join/enroll-token
      - --relay=https://relay:${RELAYLAB_PORT:-7070}
      - --name=partner
    volumes: ["partner:/state", "join:/join:ro"]

volumes:
  data:
  # The relay's certificate and the enrolment token; the admin token stays in `data`.
  join:
  agent-1:
  agent-2:
  partner:
