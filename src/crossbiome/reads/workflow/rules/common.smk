import sys

JOBS = config["jobs"]
THREADS = config["threads"]


wildcard_constraints:
    key="[0-9a-f]+",


def needs(wildcards):
    return [f"{folder}/done" for folder in JOBS[wildcards.key]["needs"]]


def facts(wildcards):
    return JOBS[wildcards.key]


def database_memory(wildcards):
    return 2000 + JOBS[wildcards.key]["megabytes"] * 5 // 4


START = """
exec >{log} 2>&1
rm -rf {rule}/{wildcards.key}
mkdir -p {rule}/{wildcards.key}
cd {rule}/{wildcards.key}
"""

# The reads to work on: `files` lists them, and `reads` is how Bowtie 2 takes them.
READS = """
files=({params.job[source]}/[12].fq.gz)
paired=$((${{#files[@]}} - 1))
if ((paired)); then reads="-1 ${{files[0]}} -2 ${{files[1]}}"; else reads="-U ${{files[0]}}"; fi
"""

# Some tools make paths absolute and hand them to a shell. They get a plain path to this folder.
PLAIN_PATH = """
plain=$(mktemp -d /tmp/crossbiome.XXXXXXXX)
trap 'rm -rf $plain' EXIT
ln -s "${{PWD%/*/*}}" $plain/work
work=$plain/work
here=$work/{rule}/{wildcards.key}
export TMPDIR=$here
"""

# With -k 1, a read that fits several genomes equally goes to their common ancestor.
CENTRIFUGE = """
if ((paired)); then conc=-conc mate=%; else conc= mate=1; fi
options="-x {params.job[db]}/index -k 1 -p {threads} --reorder --no-abundance"
options+=" --report-file /dev/null"
[ {params.job[keep_rest]} = False ] || options+=" --un$conc $mate.fq"
[ {params.job[keep_hits]} = False ] || options+=" --al$conc hits$mate.fq"
if ((paired)); then
  centrifuge $options -1 <(gzip -dc ${{files[0]}}) -2 <(gzip -dc ${{files[1]}})
else
  centrifuge $options -U <(gzip -dc ${{files[0]}})
fi | awk -F '\\t' 'NR > 1 {{n[$3]++}} END {{for (taxon in n) printf "%s\\t%.0f\\n", taxon, n[taxon]}}' \
  >counts.tsv
find . -name '*.fq' -exec gzip -1 {{}} +
"""
