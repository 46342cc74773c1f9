"""Figures that the two papers publish, as fractions. The thesis is Damianou (2009)."""

from vocat.data.dataset import Dataset

TABLE_6_1 = {
    "dSIFT500": {"svm": 0.303, "lda": 0.196},
    "hCSIFT300": {"svm": 0.273, "lda": 0.195},
    "dSIFT300": {"svm": 0.283, "lda": 0.169},
    "hSIFT300": {"svm": 0.261, "lda": 0.169},
}
TABLE_6_2 = {"svm": (0.303, 0.252, 0.150), "lda": (0.185, 0.160, 0.138)}
TRAINING_SIZES = (2093, 1000, 300)
TEST_SIZE, TEST_PEOPLE = 759, 203
THRESHOLD = 0.09

COSTS = (2, 16, 64, 128, 1024, 4096)  # Equation 4.7.
GAMMAS = (2**-7, 0.05, 0.125, 0.5, 2, 64)  # Equation 4.8.
TABLE_4_2 = {
    "dSIFT500": "2, [1, 3], 4",
    "hCSIFT300": "2, 4, 1, 3",
    "dSIFT300": "2, 4, 3, 1",
    "hSIFT300": "2, 1, 4, 3",
}

TOPIC_COUNTS = (5, 15, 20, 25, 35, 100)
BETAS = (0.04, 0.07, 0.10, 0.16)
TABLE_5_2 = {
    5: "0.16, 0.04, 0.1, 0.07", 15: "0.04, 0.1, 0.16, 0.07", 20: "0.07, 0.16, 0.04, 0.1",
    25: "0.16, 0.07, 0.1, 0.04", 35: "0.1, 0.16, 0.04, 0.07", 100: "0.1, 0.04, 0.07, 0.16",
}  # fmt: skip
TABLE_5_3 = {
    "dSIFT500": "[35, 100], 15, 20, 25, 5", "hCSIFT300": "[100, 15], 25, 35, 20, 5",
    "dSIFT300": "15, 25, 100, [5, 35, 20]", "hSIFT300": "[15, 100], 25, 35, 20, 5",
}  # fmt: skip

# Rodner and Denzler (2009), on the eight scene categories with 150 training images a class.
RANDOMIZED_PLSA = "81 to 82"
BOSCH = 0.878


def is_the_thesis_data(data: Dataset) -> bool:
    """VOC 2008 with the thesis's classes, on which our figures can stand beside its own."""
    return data.official_voc and "no_object" in data.classes and len(data.train) == 2111


def is_the_papers_data(data: Dataset) -> bool:
    return len(data.everything) == 2688 and "opencountry" in data.classes


def table_4_1(n_words: int) -> dict[str, dict[str, float]]:
    """The thesis's four combinations of C and gamma."""
    settings = (1, 1 / n_words), (2, 2**-7), (1, 0.002), (16, 2**-7)
    return {str(n): {"C": cost, "gamma": gamma} for n, (cost, gamma) in enumerate(settings, 1)}
