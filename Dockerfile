FROM node:24-slim AS base
WORKDIR /app

FROM base AS build
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
# The bundles need no node_modules. A clone made under a strict umask must still be readable by any user.
RUN npm run build \
 && mkdir -p /image/app/scripts /image/token \
 && cp -r package.json LICENSE dist scenarios /image/app \
 && cp scripts/container-entry.mjs /image/app/scripts \
 && chmod -R a+rX /image

FROM base
COPY --from=build /image/app /app
# A new volume takes the owner of its mount point, and the agents write their token here.
COPY --from=build --chown=node:node /image/token /run/rebalance-lab
USER node
WORKDIR /home/node
ENTRYPOINT ["node", "/app/scripts/container-entry.mjs"]
CMD ["--help"]
