"""Look over the newest genotypes for mix-ups. This informs and changes no result, so it belongs to no cycle."""

from gsplatform.findings import Finding, findings_frame
from gsplatform.markers.identity import contradicted_parents, identical_lines
from gsplatform.steps.intake import Intake
from gsplatform.store.digests import frame_digest
from gsplatform.store.versions import Output, Version, make_version

CODE_VERSION = "1"


def check_identity(intake: Intake, genotypes: Version) -> Version:
    """Flag identical genotypes under different names, and progeny that contradict their parents."""
    pedigree = intake.version.table("pedigree")

    def compute() -> Output:
        lines = genotypes.genotypes()
        findings = [
            Finding(
                "line", line, "warning", "identical genotypes", f"it differs from {twin} at {share:.1%} of calls", share
            )
            for line, twin, share in identical_lines(lines).itertuples(index=False)
        ]
        for line, first, second, share in contradicted_parents(lines, pedigree).itertuples(index=False):
            reason = (
                f"it has an allele that {first} and {second} both lack at {share:.0%} of the markers where they agree"
            )
            findings.append(Finding("line", line, "warning", "contradicts its parents", reason, share))
        return Output({"findings": findings_frame(findings)})

    values = [genotypes.digest, frame_digest(pedigree)]
    return make_version(intake.store, "identity", CODE_VERSION, compute, values=values, inputs=[genotypes])
