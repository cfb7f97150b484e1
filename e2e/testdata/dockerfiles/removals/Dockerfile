FROM registry.test/shell:1
RUN mkdir -p /app/old /app/kept && echo 1 >/app/old/a && echo 2 >/app/kept/b && ln /app/kept/b /app/hard
RUN rm -r /app/old && mkdir /app/old && echo 3 >/app/old/new && rm /app/kept/b && ln -s /app/hard /app/soft
ADD http://good.test/page /app/fetched
USER 4321:4321
