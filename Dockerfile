FROM node:24-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY . .
# The `node` development dependency has no binary without its install script, and the image has its own.
RUN rm -rf node_modules/node node_modules/.bin/node \
  && npm run build \
  && npm prune --omit=dev --ignore-scripts

FROM node:24-slim
ENV NODE_ENV=production
COPY --from=build /app/package.json /app/package.json
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
RUN install -d -o node -g node /workspace
USER node
# Mount the folder with detent.config.ts here, or the one that the built-in agent works in.
WORKDIR /workspace
EXPOSE 4747
ENTRYPOINT ["node", "/app/dist/server/cli/bin.js"]
CMD ["serve", "--host", "0.0.0.0"]
