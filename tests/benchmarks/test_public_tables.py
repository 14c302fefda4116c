from benchmarks.public_tables import SOURCES, build_table


def test_time_series_split_is_chronological():
    frame = build_table(SOURCES["rain"])
    assert frame["split"].drop_duplicates().index.tolist() == [0, 2983, 3977]
    assert (frame["split"] != frame["split"].shift()).sum() == 3
