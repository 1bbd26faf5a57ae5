INSERT INTO validation BY NAME SELECT * EXCLUDE (version) FROM "validation.validation";
