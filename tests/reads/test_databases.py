import pytest

from crossbiome import InputError
from crossbiome.reads.databases import find_database


def touch(folder, stem, endings):
    for ending in endings.split():
        (folder / f"{stem}.{ending}").touch()


@pytest.mark.parametrize("given", ["", "p+h v", "p+h v.1.cf"])
def test_an_index_is_found_by_folder_prefix_or_file(tmp_path, given):
    touch(tmp_path, "p+h v", "1.cf 2.cf 3.cf 4.cf")
    files = find_database("centrifuge", tmp_path / given).files
    assert files == {f"index.{n}.cf": tmp_path / f"p+h v.{n}.cf" for n in (1, 2, 3, 4)}


def test_faults_are_named(tmp_path):
    touch(tmp_path, "human", "1.bt2l 2.bt2l 3.bt2l 4.bt2l rev.1.bt2l rev.2.bt2l")
    assert len(find_database("host", tmp_path).files) == 6
    touch(tmp_path, "mouse", "1.bt2 2.bt2 3.bt2 4.bt2 rev.2.bt2")
    for kind, name, message in [
        ("host", "", "several indexes"),
        ("host", "mouse", "lacks 'mouse.rev.1.bt2'"),
        ("kraken", "", "holds no such database"),
        ("phages", "nowhere", "does not exist"),
        ("bins", "mouse.1.bt2", "holds no bins"),
    ]:
        with pytest.raises(InputError, match=message):
            find_database(kind, tmp_path / name)
