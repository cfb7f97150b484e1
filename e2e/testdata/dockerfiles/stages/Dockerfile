FROM registry.test/shell:1 AS compile
RUN mkdir /out && echo binary >/out/program && chmod 4755 /out/program && echo litter >/litter

FROM registry.test/shell:1 AS unused
RUN exit 1

FROM registry.test/shell:1
COPY --from=compile /out/ /app/
COPY --from=registry.test/shell:1 /etc/group /app/group
