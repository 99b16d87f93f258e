# docker build -t vidmod .
# docker run --rm --user "$(id -u):$(id -g)" -v "$PWD:/data" vidmod add known/
# docker run --rm --user "$(id -u):$(id -g)" -v "$PWD:/data" -p 127.0.0.1:8000:8000 \
#     vidmod serve --host 0.0.0.0
#
# Add `--build-arg EXTRAS=service,torch` to train and to use the papers' presets, and
# `--build-arg PRESET=NAME` to include that preset's models in place of the default's.
FROM python:3.13-slim
ARG EXTRAS=service
ARG PRESET=default

RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir "/source${EXTRAS:+[$EXTRAS]}"

# The models are part of the image, so a container needs no network.
ENV VIDMOD_MODELS=/opt/models
RUN HF_HOME=/tmp/hub vidmod models "$VIDMOD_MODELS" --preset "$PRESET" && rm -rf /tmp/hub

RUN useradd --create-home vidmod && install --directory --owner vidmod /data
USER vidmod
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["vidmod"]
CMD ["--help"]
