# The 14 experts of the S-DAG paper (Dong et al., arXiv 2511.06727), on A100s of 40 GB.
# It takes 8 cards: one each for the two large models, and two models to each of the rest.
# With fewer, batch jobs run it with --waves. The names are labels only: the profile decides who gets a subject.
memory_gb: 40
experts:
  - name: chemistry
    model: juntaoyuan/chemistry-assistant-13b
    memory_share: 0.92
    context: 4096
  - name: philosophy
    model: EpistemeAI/Mistral-Nemo-Instruct-12B-Philosophy-Math
    memory_share: 0.92
    context: 4096
  - name: math
    model: deepseek-ai/deepseek-math-7b-instruct
    memory_share: 0.46
    context: 4096
  - name: biomedical
    model: ContactDoctor/Bio-Medical-Llama-3-8B
    memory_share: 0.46
    context: 4096
  - name: biology
    model: BioMistral/BioMistral-7B
    memory_share: 0.46
    context: 4096
  - name: computer-science
    model: Qwen/Qwen2.5-Coder-7B-Instruct
    memory_share: 0.46
    context: 4096
  - name: physician
    model: YiDuo1999/Llama-3-Physician-8B-Instruct
    memory_share: 0.46
    context: 4096
  - name: law
    model: ricdomolm/lawma-8b
    memory_share: 0.46
    context: 4096
  - name: economics
    model: tim9510019/Mistral-7B-Economic_zephyr_231023
    memory_share: 0.46
    context: 4096
  - name: business
    model: warrencain/Business_Consulting_Finetune_Llama_3.1_8b
    memory_share: 0.46
    context: 4096
  - name: history
    model: Doppelfelix/Deepseek-r1-history-expert
    memory_share: 0.46
    context: 8192
    reply_tokens: 4096  # it reasons at length before it answers
  - name: engineering
    model: Frrrrrrrank/Llama-2-7b-chat-hf-process_engineering_one_firsttwokap_v3
    memory_share: 0.46
    context: 4096
  - name: psychology
    model: dentist9111/Llama-3.1-8B-bnb-4bit-samhog_psychology
    memory_share: 0.46
    context: 4096
  - name: health
    model: m42-health/Llama3-Med42-8B
    memory_share: 0.46
    context: 4096
