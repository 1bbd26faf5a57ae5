-- name: balance
SELECT 'Values from trial files' AS what, count(*) AS n_read, count(*) FILTER (excluded_reason IS NULL) AS n_used
FROM phenotypes SEMI JOIN so_far USING (cycle) WHERE value IS NOT NULL
UNION ALL
SELECT 'Genotyped samples', count(*), count(*) FILTER (excluded_reason IS NULL) FROM samples SEMI JOIN so_far USING (cycle)
UNION ALL (
    SELECT 'Markers, for ' || trait, count(*), count(*) FILTER (excluded_reason IS NULL)
    FROM marker_effects WHERE cycle = $cycle GROUP BY trait ORDER BY trait
)

-- name: samples
SELECT name, round(call_rate, 3) AS call_rate, round(heterozygosity, 3) AS heterozygosity, excluded_reason
FROM samples SEMI JOIN so_far USING (cycle)
ORDER BY excluded_reason IS NULL, hash(name), call_rate LIMIT $most_points

-- name: findings
SELECT severity, topic, cycle, trait, subject, if(starts_with(reason, topic || ': '), reason[len(topic) + 3:], reason) AS reason, value,
    count(*) OVER (PARTITION BY topic) AS n_of_topic,
    concat_ws(', ', source_file, 'sheet ' || source_sheet, 'row ' || source_row) AS place
FROM findings_so_far LEFT JOIN so_far USING (cycle)
QUALIFY row_number() OVER (PARTITION BY topic ORDER BY cycle_number DESC, subject, trait, place) <= $most_findings
ORDER BY severity = 'note', n_of_topic, topic, cycle_number DESC, subject, trait, place

-- name: unmatched
SELECT line, count(DISTINCT (cycle, trial)) AS n_trials, arg_max(cycle, cycle_number) AS cycle,
    if(n_samples > 0, 'its samples were set aside', 'no sample has this name') AS reason
FROM phenotypes JOIN so_far USING (cycle) JOIN lines USING (line) WHERE NOT genotyped AND EXISTS (FROM samples)
GROUP BY line, n_samples ORDER BY n_trials DESC, line

-- name: checks
SELECT cycle, trait, asset, name, severity, passed, message FROM checks
WHERE cycle = $cycle OR (NOT passed AND severity = 'error') ORDER BY passed, severity, asset, name, trait

-- name: files
SELECT source_file, sha256 FROM files
WHERE source_file NOT IN (
    SELECT source_file FROM lineage WHERE source_file IS NOT NULL AND decision IS NULL
    GROUP BY ALL HAVING NOT bool_or(cycle IN (SELECT cycle FROM so_far))
)
ORDER BY source_file

-- name: versions
SELECT DISTINCT asset, trait, version, code_version FROM lineage WHERE cycle = $cycle AND decision IS NULL ORDER BY asset, trait
