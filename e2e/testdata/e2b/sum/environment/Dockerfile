FROM debian:bookworm-slim
ENV ANSWER=/app/sum.txt
WORKDIR /app
COPY numbers.txt /app/
RUN echo 30 >> numbers.txt
