"""From plots to BLUEs, within and across trials."""
