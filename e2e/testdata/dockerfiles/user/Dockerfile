FROM registry.test/shell:1
RUN echo 'staff:x:50:app' >>/etc/group && mkdir -p /run/mydb && chown app:staff /run/mydb && chmod 2775 /run/mydb
COPY --chown=app:app --chmod=600 settings.ini /home/app/.config/
USER app
WORKDIR /home/app
RUN echo mine >note
