-- name: scans
-- The newest scan of each trait and method. Of markers that would be drawn on top of each other, one is kept.
WITH tested AS (
    SELECT a.*, -log10(greatest(p_value, 1e-300)) AS strength
    FROM associations a SEMI JOIN (
        SELECT trait, version FROM (SELECT DISTINCT cycle, trait, method, version FROM associations)
        JOIN so_far USING (cycle) JOIN analyses USING (version)
        QUALIFY row_number() OVER (PARTITION BY trait, method ORDER BY cycle_number DESC, asked_at DESC) = 1
    ) USING (trait, version)
    WHERE isfinite(p_value)
), ranked AS (
    SELECT *, count(*) OVER (PARTITION BY trait, method) AS n_tested, sum(is_hit::INTEGER) OVER (PARTITION BY trait, method)::BIGINT AS n_hits,
        row_number() OVER (PARTITION BY trait, method ORDER BY p_value, marker) AS place,
        row_number() OVER (PARTITION BY trait, method ORDER BY chromosome, position, marker) AS along
    FROM tested
)
SELECT cycle, trait, method, marker, chromosome, position, along, strength, is_hit, n_tested, n_hits,
    -log10((place - 0.5) / n_tested) AS expected, q_value, effect, counted_allele, minor_allele_frequency, marker_r2
FROM ranked
QUALIFY place <= 500 OR row_number() OVER (PARTITION BY trait, method, along * 250 // n_tested, round(strength * 6) ORDER BY hash(marker)) = 1
ORDER BY trait, method, place
