import scatterbench as sb


@sb.hookimpl
def scatterbench_datasets():
    splits = ("train", "val", "test", "clips")
    return [
        sb.DatasetSpec(
            name="toy",
            target="toy.data:build",
            splits=splits,
            origin="simulated",
            self_contained=True,
        )
    ]


@sb.hookimpl
def scatterbench_suites():
    return [
        sb.SuiteSpec(
            name="toy", dataset="toy", sets=(sb.ScoredSet("test", "toy", breakdown="kind"),)
        ),
        sb.SuiteSpec(
            name="toy-clips", dataset="toy", sets=(sb.ScoredSet("clips", "toy", "clips"),)
        ),
    ]
