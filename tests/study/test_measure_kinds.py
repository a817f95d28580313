import pandas as pd
import pytest

from bids_scanrescan.study.options.measure_kinds import Kind


@pytest.mark.parametrize("given", ["volume_mm3", "thickness_mm"])
def test_a_table_of_thicknesses_has_both_names_and_the_users_own(given):
    volumes = pd.DataFrame({given: [2.5], "lesion_mm3": [90], "p_value": [0.5]})
    written = Kind.THICKNESS.with_own_names({"volumes": volumes})["volumes"]
    assert list(written) == ["volume_mm3", "thickness_mm", "lesion_mm3", "p_value"]
    assert list(written.iloc[0]) == [2.5, 2.5, 90, 0.5]
    assert list(volumes) == [given, "lesion_mm3", "p_value"]
