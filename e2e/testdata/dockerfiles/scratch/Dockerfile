FROM registry.test/shell:1 AS tools

FROM scratch
COPY --from=tools /bin /bin
COPY --from=tools /etc /etc
SHELL ["/bin/busybox", "sh", "-ec"]
RUN mkdir /app; echo bare >/app/made
ENV PATH=/bin
