FROM registry.test/shell:1
RUN --mount=type=cache,target=/cache echo kept >/cache/note
RUN --mount=type=cache,target=/cache --mount=type=bind,source=input.txt,target=/mnt/input \
    --mount=type=tmpfs,target=/scratch \
    mkdir /app && cat /cache/note /mnt/input >/app/both && touch /scratch/gone
