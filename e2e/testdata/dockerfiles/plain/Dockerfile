FROM registry.test/shell:1
ENV GREETING="hello there" EMPTY="" PATH=/app/bin:$PATH
WORKDIR /app
COPY . .
RUN echo built >built.txt
