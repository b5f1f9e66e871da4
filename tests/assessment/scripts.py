"""Events for the simulator's script."""


def loss(regions, share, **more):
    return {"kind": "loss", "regions": regions, "loss": share} | more


def mass(share, **more):
    return {"kind": "mass", "share": share} | more


def states_of(assessments):
    return [assessment.state for assessment in assessments]


def named(assessment, kind):
    return [subject for finding in assessment.findings if finding.kind == kind for subject in finding.subjects]
