FROM ubuntu:22.04
ENV ANSWER=/app/sum.txt
WORKDIR /app
COPY numbers.txt /app/
RUN echo 30 >> numbers.txt
