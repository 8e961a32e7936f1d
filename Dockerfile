FROM node:22-slim AS console

WORKDIR /src/console
COPY console/package.json console/package-lock.json console/.npmrc ./
RUN npm ci --omit=dev
COPY console ./
RUN npm run build

FROM python:3.12-slim

# Pango lays a report out as PDF, and the fonts are embedded in it.
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fontconfig fonts-dejavu-core fonts-noto-cjk \
    && rm -r /var/lib/apt/lists

COPY . /src
COPY --from=console /src/src/surefoot/server/static /src/src/surefoot/server/static
RUN pip install --no-cache-dir -c /src/constraints.txt "/src[all]" \
    && rm -r /src

# No user of the host is likely to have this id, so a step cannot change the files that are mounted from there.
# A new volume takes the owner of the folder that it is mounted on, so compose.yaml's are made here.
RUN useradd --create-home --uid 10001 surefoot \
    && install -d -o surefoot -g surefoot /flows/reports /home/surefoot/.config /home/surefoot/.cache

USER surefoot
WORKDIR /home/surefoot
# The exec form, so that SIGTERM reaches the worker and it hands its steps back.
ENTRYPOINT ["surefoot"]
CMD ["--help"]
