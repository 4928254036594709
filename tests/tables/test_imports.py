import subprocess
import sys


def test_reading_files_needs_no_numerical_libraries():
    program = "import sys, pybiooptim.tables; print({'sklearn', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
