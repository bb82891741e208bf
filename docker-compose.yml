# A relay, two agents and a partner. `docker compose up` prints how to sign in; docs/deployment.md lists the variables.
# `docker compose --profile fleet up fleet` starts two relays on PostgreSQL instead; see docs/fleet.md.

x-service: &service
  build:
    context: .
    args:
      BUILD_IMAGE: ${RELAYLAB_BUILD_IMAGE:-rust:1.100-bookworm}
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

x-fleet-relay: &fleet-relay
  <<: *service
  profiles: [fleet]
  depends_on:
    fleet-database:
      condition: service_healthy
  environment:
    RELAYLAB_DATABASE_URL: postgres://relaylab@localhost/relaylab?host=/database
    RELAYLAB_BLOBS: ${RELAYLAB_BLOBS:-/data/blobs}
    RELAYLAB_PUBLIC_URL: ${RELAYLAB_PUBLIC_URL:-}
    RELAYLAB_PUBLIC_WEB_URL: ${RELAYLAB_PUBLIC_WEB_URL:-}
    RELAYLAB_SERVER_HOST: ${RELAYLAB_SERVER_HOST:-}
    RELAYLAB_URL: http://127.0.0.1:${RELAYLAB_LOCAL_PORT:-7071}
    # With no value here, each is passed on only if it is set.
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_REGION:
    AWS_ENDPOINT_URL:
    AWS_ALLOW_HTTP:
  # One data folder gives both the same keys, first tokens and blobs.
  volumes: ["fleet-data:/data", "fleet-join:/join", "fleet-socket:/database"]
  stop_grace_period: 15s
  healthcheck:
    <<: *health
    test: [CMD, check-relay, "${RELAYLAB_LOCAL_PORT:-7071}"]

x-fleet-agent: &fleet-agent
  <<: *agent
  profiles: [fleet]
  environment:
    RELAYLAB_CA_FILE: /join/relay.pem
    NO_PROXY: fleet,fleet-relay-1,fleet-relay-2
  depends_on:
    fleet-relay-1:
      condition: service_healthy
    fleet-relay-2:
      condition: service_healthy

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

  # The load balancer. It passes connections on as they are, so TLS ends at the relays.
  fleet:
    profiles: [fleet]
    image: ${RELAYLAB_BALANCER_IMAGE:-haproxy:2.8}
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    depends_on: [fleet-agent-1, fleet-agent-2]
    command: [sh, -c, 'echo "$$SETTINGS" > /tmp/haproxy.cfg && exec haproxy -W -db -f /tmp/haproxy.cfg']
    environment:
      SETTINGS: |
        global
          fd-hard-limit 131072
        resolvers docker
          parse-resolv-conf
          hold valid 2s
        defaults
          mode tcp
          option redispatch 1
          timeout connect 2s
          timeout client 15m
          timeout server 15m
        listen relays
          bind :${RELAYLAB_PORT:-7070},:${RELAYLAB_WEB_PORT:-7080},:${RELAYLAB_LOCAL_PORT:-7071}
          option httpchk GET /readyz
          default-server check port ${RELAYLAB_LOCAL_PORT:-7071} inter 1s resolvers docker init-addr libc,none
          server relay-1 fleet-relay-1
          server relay-2 fleet-relay-2
    ports:
      - ${RELAYLAB_LAN_ADDRESS:-0.0.0.0}:${RELAYLAB_PORT:-7070}:${RELAYLAB_PORT:-7070}
      - ${RELAYLAB_LAN_ADDRESS:-0.0.0.0}:${RELAYLAB_WEB_PORT:-7080}:${RELAYLAB_WEB_PORT:-7080}
      - 127.0.0.1:${RELAYLAB_LOCAL_PORT:-7071}:${RELAYLAB_LOCAL_PORT:-7071}

  # It has no password because it has no network: only those who mount its socket reach it.
  fleet-database:
    profiles: [fleet]
    image: ${RELAYLAB_POSTGRES_IMAGE:-postgres:15}
    restart: unless-stopped
    network_mode: none
    environment:
      POSTGRES_USER: relaylab
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes: ["fleet-database:/var/lib/postgresql/data", "fleet-socket:/var/run/postgresql"]
    healthcheck:
      <<: *health
      # Not by the socket, on which the image's first-time set-up answers too.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=relaylab]

  fleet-relay-1:
    <<: *fleet-relay
    command:
      - relay
      - --listen=0.0.0.0:${RELAYLAB_PORT:-7070}
      - --web-listen=0.0.0.0:${RELAYLAB_WEB_PORT:-7080}
      - --plain-listen=0.0.0.0:${RELAYLAB_LOCAL_PORT:-7071}
      - --server-ports=${RELAYLAB_SERVER_PORTS_1:-7100-7139}
      - --advertise=fleet-relay-1
      - --data-dir=/data
      - --join-dir=/join
    ports:
      - ${RELAYLAB_LAN_ADDRESS:-0.0.0.0}:${RELAYLAB_SERVER_PORTS_1:-7100-7139}:${RELAYLAB_SERVER_PORTS_1:-7100-7139}
      - ${RELAYLAB_LAN_ADDRESS:-0.0.0.0}:${RELAYLAB_SERVER_PORTS_1:-7100-7139}:${RELAYLAB_SERVER_PORTS_1:-7100-7139}/udp

  fleet-relay-2:
    <<: *fleet-relay
    command:
      - relay
      - --listen=0.0.0.0:${RELAYLAB_PORT:-7070}
      - --web-listen=0.0.0.0:${RELAYLAB_WEB_PORT:-7080}
      - --plain-listen=0.0.0.0:${RELAYLAB_LOCAL_PORT:-7071}
      - --server-ports=${RELAYLAB_SERVER_PORTS_2:-7140-7179}
      - --advertise=fleet-relay-2
      - --data-dir=/data
      - --join-dir=/join
    ports:
      - ${RELAYLAB_LAN_ADDRESS:-0.0.0.0}:${RELAYLAB_SERVER_PORTS_2:-7140-7179}:${RELAYLAB_SERVER_PORTS_2:-7140-7179}
      - ${RELAYLAB_LAN_ADDRESS:-0.0.0.0}:${RELAYLAB_SERVER_PORTS_2:-7140-7179}:${RELAYLAB_SERVER_PORTS_2:-7140-7179}/udp

  fleet-agent-1:
    <<: *fleet-agent
    command:
      - microagent
      - --state-dir=/state
      - --enroll-token-file=/join/enroll-token
      - --relay=https://fleet:${RELAYLAB_PORT:-7070}
      - --name=agent-1
      - --tag=docker
    volumes: ["fleet-agent-1:/state", "fleet-join:/join:ro"]

  fleet-agent-2:
    <<: *fleet-agent
    command:
      - microagent
      - --state-dir=/state
      - --enroll-token-file=/join/enroll-token
      - --relay=https://fleet:${RELAYLAB_PORT:-7070}
      - --name=agent-2
      - --tag=docker
    volumes: ["fleet-agent-2:/state", "fleet-join:/join:ro"]

volumes:
  data:
  # The relay's certificate and the enrolment token; the admin token stays in `data`.
  join:
  agent-1:
  agent-2:
  partner:
  fleet-database:
  fleet-socket:
  fleet-data:
  fleet-join:
  fleet-agent-1:
  fleet-agent-2:
