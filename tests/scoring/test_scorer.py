import pytest

import pilzwald


def test_the_whole_column_decides_the_order_of_day_and_month(tmp_path):
    days = [(day, month) for day in range(1, 29) for month in range(1, 13) for _ in range(60)]
    lines = ["day,y", *(f"{day:02}/{month:02}/2026,{int(month > 6)}" for day, month in days)]
    (tmp_path / "all.csv").write_text("\n".join(lines))
    (tmp_path / "early.csv").write_text("\n".join(lines[:8000]))
    with pytest.warns(pilzwald.PilzwaldWarning, match="leak"):
        model = pilzwald.train(tmp_path / "all.csv", "y")
    assert (
        model.predict_proba(tmp_path / "all.csv") == model.predict_proba(tmp_path / "all.csv", date_order="dmy")
    ).all()
    assert (model.predict(tmp_path / "early.csv") == model.predict(tmp_path / "early.csv", date_order="dmy")).all()
