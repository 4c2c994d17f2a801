import os

import pytest

from pilzwald import PilzwaldError
from pilzwald.writing import replacing


@pytest.fixture
def earlier(tmp_path):
    (tmp_path / "file").write_bytes(b"earlier")
    return tmp_path / "file"


def test_the_earlier_file_stands_until_the_new_one_is_whole(earlier):
    with replacing(earlier) as stream:
        stream.write(b"new")
        stream.flush()
        assert earlier.read_bytes() == b"earlier"
    assert earlier.read_bytes() == b"new"


def test_ctrl_c_leaves_the_earlier_file_and_no_litter(earlier):
    with pytest.raises(KeyboardInterrupt), replacing(earlier) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert [path.read_bytes() for path in earlier.parent.iterdir()] == [b"earlier"]


def test_a_link_stays_a_link_and_a_private_file_stays_private(earlier):
    earlier.chmod(0o600)
    link = earlier.with_name("link")
    link.symlink_to(earlier)
    with replacing(link) as stream:
        stream.write(b"new")
    assert (link.is_symlink(), earlier.read_bytes(), earlier.stat().st_mode & 0o777) == (True, b"new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with replacing(tmp_path / "pipe") as stream:
            stream.write(b"new")
        assert reader.read() == b"new"


def test_a_missing_folder_is_a_clear_error(tmp_path):
    with (
        pytest.raises(PilzwaldError, match=r"Cannot write .*absent.*No such file"),
        replacing(tmp_path / "absent/file"),
    ):
        pass
