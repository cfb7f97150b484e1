ARG TAG=missing
FROM registry.test/shell:${TAG} AS development
ARG COLOUR=red
ARG SIZE=small
ENV LOOK=${COLOUR}-${SIZE} FALLBACK=${UNSET:-none}
WORKDIR /app/$COLOUR
RUN echo "$SIZE" >size

FROM development AS production
RUN exit 1
