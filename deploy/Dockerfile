# The warehouse job. From the repository's root: docker build -f deploy/Dockerfile -t millrace-warehouse .
FROM node:26-slim AS build
WORKDIR /app
COPY . .
RUN npm ci --ignore-scripts && npm run prepare && npm prune --omit=dev --ignore-scripts

FROM node:26-slim
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules ./node_modules
COPY --from=build /app/dist ./dist
COPY --from=build /app/examples/warehouse ./examples/warehouse
ENV NODE_ENV=production MILLRACE_HTTP_HOST=0.0.0.0
USER 1000
EXPOSE 9464
ENTRYPOINT ["node", "dist/cli/main.js"]
CMD ["run", "examples/warehouse/topology.ts"]
