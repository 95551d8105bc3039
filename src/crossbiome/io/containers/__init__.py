"""Files that hold tables: workbooks, R objects, QIIME 2 artifacts, BIOM and the like."""
