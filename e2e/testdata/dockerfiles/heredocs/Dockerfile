FROM registry.test/shell:1
COPY --chmod=750 <<'END' /app/run.sh
#!/bin/sh
echo "$HOME is not expanded"
END
RUN <<END
set -e
mkdir -m 1777 /app/shared
echo first >/app/shared/one
END
