-- name: cohorts
SELECT c.cohort, n_lines, c.n_untested, gene_diversity, fixed_share, adjacent_r2, parental_contribution,
    c.phase_persistence, c.fst, c.nei_distance
FROM cohorts c WHERE cycle = $cycle ORDER BY cohort_number

-- name: cohort_traits
SELECT trait, cohort, t.n_lines, predicted, sqrt(genetic_variance) AS spread, t.reliability
FROM cohort_traits t JOIN cohorts USING (cycle, cohort) WHERE cycle = $cycle ORDER BY trait, cohort_number

-- name: components
SELECT line, cohort, cluster, round(pc1, 3) AS pc1, round(pc2, 3) AS pc2
FROM population_lines WHERE cycle = $cycle ORDER BY hash(line) LIMIT $most_points

-- name: explained
SELECT variance_explained FROM principal_components WHERE cycle = $cycle ORDER BY pc

-- name: kinship
SELECT k.line AS row, k.other_line AS col, round(kinship, 2) AS kinship
FROM tree_kinship k JOIN tree USING (cycle, line) WHERE cycle = $cycle ORDER BY tree_y, col

-- name: linkage
SELECT cohort, log10(marker_distance) AS log_distance, marker_distance, distance_unit, r2
FROM ld_decay WHERE cycle = $cycle AND region_kind = 'genome' AND marker_distance > 0 AND n_marker_pairs >= 10
ORDER BY cohort, marker_distance
