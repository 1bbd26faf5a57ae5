INSERT INTO associations BY NAME FROM "associate.associations";

INSERT INTO association_ld BY NAME FROM "associate.association_ld";
