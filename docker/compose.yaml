# docker compose up                    one server on the local network, with pairing
# docker compose --profile public up   one server behind Caddy, at SONOLENS_DOMAIN
# docker compose --profile scale up    SONOLENS_REPLICAS servers behind Caddy, sharing through Valkey
name: sonolens

x-server: &server
  image: sonolens
  pull_policy: build
  build: { context: .., dockerfile: docker/Dockerfile }
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits: { core: 0 } # a core dump would hold images
  env_file: [{ path: .env, required: false }]
  volumes: ["state:/state"]

x-proxied: &proxied
  <<: *server
  networks:
    default: { aliases: [backend] }

services:
  sonolens:
    <<: *server
    profiles: ["", lan] # the empty name selects it when no profile is given
    ports: ["8000:8000"]
    environment:
      SONOLENS_LAN: "true"
      SONOLENS_ADVERTISE: ${SONOLENS_ADVERTISE:-localhost} # a container cannot see the host's address

  public:
    <<: *proxied
    profiles: [public]
    environment:
      SONOLENS_PUBLIC_URL: https://${SONOLENS_DOMAIN:-localhost}

  replica:
    <<: *proxied
    profiles: [scale]
    deploy:
      replicas: ${SONOLENS_REPLICAS:-2}
    depends_on: [valkey]
    networks:
      default: { aliases: [backend] }
      bus: {}
    environment:
      SONOLENS_PUBLIC_URL: https://${SONOLENS_DOMAIN:-localhost}
      SONOLENS_VALKEY_URL: valkey://valkey:6379

  proxy:
    image: caddy:2-alpine
    profiles: [public, scale]
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro", "certificates:/data"]
    environment:
      SONOLENS_DOMAIN: ${SONOLENS_DOMAIN:-localhost}

  valkey:
    image: valkey/valkey:8-alpine
    profiles: [scale]
    restart: unless-stopped
    read_only: true
    ulimits: { core: 0 }
    command: [valkey-server, /etc/valkey.conf]
    volumes: ["./valkey.conf:/etc/valkey.conf:ro"]
    networks: [bus]

networks:
  bus: { internal: true }

volumes:
  state:
  certificates:
