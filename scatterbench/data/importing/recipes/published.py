"""What the public sets' authors published: what to cite, and their figures, for boards to quote."""

from functools import partial

from scatterbench.plugin.hooks import hookimpl
from scatterbench.plugin.quotes import QuoteSpec

FOG_CHAMBER = (
    "Ingold et al., From Fog Chamber to Aircraft Window: Pixel-Registered Imaging and Synthetic "
    "Fine-Tuning Enable Cross-Domain Defogging"
)
TURBID_WATER = (
    "Ingold et al., Computational imaging through turbid, bubbly and flowing water near the "
    "telescope"
)
DIFFUSERCAM = (
    "Monakhova et al., Learned reconstructions for practical mask-based lensless imaging, "
    "Opt. Express 27, 28075-28090 (2019)"
)

_FOG_CHAMBER_ROWS = {
    "NAFNet": ("24.33", "0.7912"),
    "SpecAT S2": ("23.04", "0.7508"),
    "RegGAN": ("22.54", "0.7447"),
    "ConvNeXt": ("22.44", "0.7188"),
    "RetinexFormer": ("21.80", "0.7298"),
    "HRNet": ("21.67", "0.7334"),
    "SpecAT S1": ("21.39", "0.7028"),
    "MST++": ("19.96", "0.6611"),
    "HDNet": ("19.77", "0.6760"),
    "PADUT": ("18.98", "0.6342"),
    "DehazeFormer": ("18.86", "0.6498"),
    "Swin2SR": ("18.37", "0.6505"),
    "RDN": ("18.19", "0.6205"),
    "Restormer": ("17.63", "0.6688"),
    "VmambaIR": ("17.58", "0.5743"),
    "MIRNet": ("17.13", "0.6268"),
    "MSBDN": ("17.00", "0.6040"),
    "DCPDN": ("16.92", "0.6098"),
    "MPRNet": ("16.82", "0.6252"),
    "SR3": ("16.54", "0.6195"),
    "AECRNet": ("16.53", "0.5860"),
    "FFA-Net": ("16.43", "0.6003"),
    "GCANet": ("15.91", "0.5564"),
    "pix2pix": ("15.58", "0.6289"),
    "UNet++": ("15.05", "0.6093"),
    "Ancuti fusion": ("14.64", "0.5025"),
    "DEA-Net": ("14.22", "0.5561"),
    "GridDehazeNet": ("13.87", "0.5400"),
    "DAT": ("13.08", "0.5157"),
    "DRCT": ("12.70", "0.5357"),
}
_TURBID_WATER_ROWS = {
    "Restormer (mean)": ("20.519", "0.6690"),
    "NAFNet (mean)": ("19.896", "0.6519"),
    "EDVR (mean)": ("18.899", "0.6460"),
    "Restormer (burst)": ("20.642", "0.6708"),
    "Restormer (burst, measured only)": ("20.608", "0.6611"),
    "NAFNet (burst)": ("20.300", "0.6541"),
    "EDVR (burst)": ("18.781", "0.6417"),
    "Restormer (single)": ("19.777", "0.6348"),
    "NAFNet (single)": ("19.479", "0.6260"),
    "EDVR (single)": ("18.612", "0.6247"),
}


@hookimpl
def scatterbench_quotes() -> list[QuoteSpec]:
    quote = partial(QuoteSpec, set="test", origin="measured", columns=("psnr.mean", "ssim.mean"))
    return [
        quote(
            name="fog-chamber",
            summary="The authors' 30 models",
            citation=f"{FOG_CHAMBER}; table_rgb_benchmark_filtered.tex in GitHub's "
            "theMenonlab/defogging at 75177d1",
            suites=("fog-chamber",),
            same_frames=552,
            conditions="They score as we do, after 50 epochs on all 4,943 other pairs, where we "
            "keep a tenth for validation and drop copies of test objects",
            rows=_FOG_CHAMBER_ROWS,
        ),
        quote(
            name="turbid-water",
            summary="The authors' 10 models",
            citation=f"{TURBID_WATER}; results/PRIMARY_RESTORATION.csv in GitHub's "
            "theMenonlab/Turbid-Water at 766afc7",
            suites=("turbid-water",),
            same_frames=329,
            conditions="They average within each condition, then each object, then over objects, "
            "where we average over frames. Our methods get the mean of a burst, as their (mean) "
            "models do. All but their measured-only model also trained on synthetic pairs",
            rows=_TURBID_WATER_ROWS,
        ),
    ]
