# docker compose run --rm --build runner run gc-pause    plays one scenario; the results land in ./runs
# docker compose up --exit-code-from runner              plays the tour
# See docs/compose.md.

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-lab: &lab
  <<: *confined
  build: .
  init: true
  tmpfs: [/tmp]

x-agent: &agent
  <<: *lab
  command: [agent, --host, 0.0.0.0, --port, "7070", --token-file, /run/rebalance-lab/token]
  volumes: ["token:/run/rebalance-lab"]

services:
  coordinator:
    <<: *agent
    networks: [broker]

  toxiproxy:
    <<: *confined
    image: ghcr.io/shopify/toxiproxy:2.11.0
    user: "65534:65534"
    environment:
      LOG_LEVEL: error # otherwise its line for each connection hides the run's output
    networks: [broker, members]

  member:
    <<: *agent
    networks: [members]
    deploy:
      replicas: ${MEMBER_CONTAINERS:-3}

  runner:
    <<: *lab
    command: [run, tour]
    depends_on: [coordinator, toxiproxy, member]
    networks: [broker, members]
    environment:
      REBALANCE_LAB_COORDINATOR_AGENT: coordinator:7070
      REBALANCE_LAB_MEMBER_AGENTS: member:7070
      REBALANCE_LAB_TOKEN_FILE: /run/rebalance-lab/token
      REBALANCE_LAB_TOXIPROXY: http://toxiproxy:8474
    working_dir: /project
    volumes:
      - .:/project:ro
      - ./runs:/project/runs
      - token:/run/rebalance-lab:ro
    # Only to hand ./runs to the owner of this folder and become that user: see scripts/container-entry.mjs.
    user: "0:0"
    cap_add: [CHOWN, DAC_OVERRIDE, SETGID, SETUID]

# Members share no network with the coordinator, so their one way to it leads through Toxiproxy.
networks:
  broker: { internal: true }
  members: { internal: true }

volumes:
  token:
