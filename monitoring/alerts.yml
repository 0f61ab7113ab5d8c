# Prometheus alert rules. They expect the workers to be scraped by a job named stream-ids.
groups:
  - name: stream-ids
    rules:
      - alert: StreamIdsNoWorker
        expr: absent(up{job="stream-ids"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker is running. Flows wait on the flow topic until its retention ends.
      - alert: StreamIdsNoRecords
        expr: sum(rate(stream_ids_records_total[10m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No record has been read for 15 minutes, so the detector is blind.
      - alert: StreamIdsProducerSilent
        expr: time() - max by (producer) (stream_ids_last_record_timestamp_seconds) > 900
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.producer }} has sent nothing for 15 minutes."
      - alert: StreamIdsFlowsExpired
        expr: sum(increase(stream_ids_expired_total[30m])) > 0 or sum(stream_ids_expired_total unless stream_ids_expired_total offset 30m) > 0
        labels: {severity: critical}
        annotations:
          summary: Retention deleted flows before they were read. The reject topic has the offsets.
      - alert: StreamIdsFlowsRewound
        expr: sum(increase(stream_ids_rejects_total{reason="rewound"}[30m])) > 0 or sum(stream_ids_rejects_total{reason="rewound"} unless stream_ids_rejects_total offset 30m) > 0
        labels: {severity: critical}
        annotations:
          summary: A broker lost the end of a flow partition. The reject topic has the offsets.
      - alert: StreamIdsFallingBehind
        expr: sum(stream_ids_lag_messages) > 100000 and sum(deriv(stream_ids_lag_messages[10m])) >= 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The backlog on the flow topic is not shrinking. Add workers.
      - alert: StreamIdsManyRejects
        expr: sum(rate(stream_ids_rejects_total[10m])) > 0.01 * sum(rate(stream_ids_records_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of records get no verdict. The reject topic says why.
      - alert: StreamIdsUnreachable
        expr: min by (service) (stream_ids_reachable) == 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "A worker cannot reach {{ $labels.service }}."
      - alert: StreamIdsModelRefused
        expr: max(stream_ids_model_refused) == 1
        labels: {severity: warning}
        annotations:
          summary: A worker could not use the active model and kept its previous one. Its log says why.
      - alert: StreamIdsModelsDiffer
        expr: count(count by (version) (stream_ids_model_info)) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The workers score with different models.
      - alert: StreamIdsHomeNetsUnmatched
        expr: sum(rate(stream_ids_directions_total{direction="external"}[30m])) > 0.99 * sum(rate(stream_ids_directions_total[30m]))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Almost no traffic matches STREAM_IDS_HOME_NETS, so severities are unreliable.
      - alert: StreamIdsInputsDrifted
        expr: quantile(0.5, avg by (input) (stream_ids_input_drift)) > 0.25
        for: 6h
        labels: {severity: info}
        annotations:
          summary: Traffic no longer resembles what the model learnt. Run `stream-ids calibrate`.
