FROM registry.test/shell:1
COPY . /app
