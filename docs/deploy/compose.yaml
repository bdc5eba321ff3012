# Put a config for each site in ./sites, each with:
#   state = "/state"
#   render.sandbox = false     # Chrome's own sandbox does not start in an unprivileged container
#
# reload:   docker compose kill -s HUP sitemend
# commands: docker compose exec sitemend sitemend bugs --config /sites/blog.toml
# token:    docker compose logs sitemend | grep token_file, and then: docker compose exec sitemend cat THAT_FILE
services:
  sitemend:
    build:
      context: ../..
      dockerfile: docs/deploy/Containerfile
    # The secrets that the configs name, and SITEMEND_TOKEN if you want a token of your own.
    env_file: secrets.env
    ports:
      - 127.0.0.1:7878:7878
    volumes:
      - ./sites:/sites:ro
      - state:/state
    restart: unless-stopped
    stop_grace_period: 15m

volumes:
  state:
