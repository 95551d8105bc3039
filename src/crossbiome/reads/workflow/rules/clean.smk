rule clean:
    output:
        touch("clean/{key}/done"),
    log:
        "logs/clean-{key}.log",
    params:
        job=facts,
        python=sys.executable,
    threads: min(THREADS, 4)
    resources:
        mem_mb=4000,
    shell:
        START + """
        {params.python:q} -m crossbiome.reads.fastq {params.job[runs]} >runs.txt
        while read -r run total offset first second; do
          if ((offset == 64)); then old=--phred64; else old=; fi
          fastp --in1 $first --out1 part1.fq.gz ${{second:+--in2 $second --out2 part2.fq.gz}} \
            --json fastp$run.json --html /dev/null --thread {threads} --compression 2 \
            --dont_eval_duplication $old </dev/null
          if ! grep -Eq '"total_reads": *'$total, fastp$run.json; then
            echo "fastp did not read all $total reads of $(readlink $first). Compress it anew."
            exit 1
          fi
          for part in part?.fq.gz; do
            gzip </dev/null | cat $part - >>${{part#part}}  # valid even if no read passed
          done
          rm part?.fq.gz $first $second
        done <runs.txt
        """


# A pair is dropped if either read aligns.
rule host:
    input:
        needs,
    output:
        touch("host/{key}/done"),
    log:
        "logs/host-{key}.log",
    params:
        job=facts,
    threads: THREADS
    resources:
        mem_mb=database_memory,
    shell:
        START + READS + """
        if ((paired)); then flags=12 out="-1 1.fq.gz -2 2.fq.gz"; else flags=4 out="-0 1.fq.gz"; fi
        bowtie2 -x {params.job[db]}/index $reads -p {threads} --reorder \
          | samtools view -h -f $flags - \
          | awk '!/^@/ {{n++}} {{print}} END {{printf "%.0f\\n", n / (1 + '$paired') >"kept.txt"}}' \
          | samtools fastq -n -c 1 $out -
        """
