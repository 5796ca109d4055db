# jumar agents eval --config recipes/adas-table2-domains.yaml
# ADAS, Tables 2, 4 and 5: the seeds and the three best agents of MGSM, on other data.
# Paths are those in a clone of github.com/ShengranHu/ADAS. Set OPENAI_BASE_URL and OPENAI_API_KEY; --dry-run gives the cost.
# This is the GSM8K column. For the others, name the archive and other data, such as ADAS/dataset/gsmhardv2.jsonl.
# GPQA takes --repeats 5. GSM8K's first 250 problems are MGSM's, and are left out only if the archive is a Jumar search.
archive: ADAS/results/mgsm_transfer_domains_results.json
data: ADAS/dataset/GSM8k_test.jsonl
model: gpt-3.5-turbo-0125
limit: 800
repeats: 1
