name: data-catalogue
description: Builds or refreshes what questions need to know about a source.
input:
  source: {type: string, description: The name that the database was added under}
  everything: {type: boolean, default: false, description: Sample unchanged tables too}
steps:
  tables:
    use: surefoot.apps.data.catalogue.steps:tables
    stage: READING_TABLES
    single_flight: "data-catalogue:{{ input.source }}"
    timeout: 7200
    with: {everything: "{{ input.everything }}"}
  relations:
    use: surefoot.apps.data.catalogue.steps:relations
    after: [tables]
  dictionaries:
    use: surefoot.apps.data.catalogue.steps:dictionaries
    after: [tables]
  operations:
    use: surefoot.apps.data.catalogue.steps:operations
    after: [tables]
  descriptions:
    use: surefoot.apps.data.catalogue.steps:descriptions
    after: [tables]
    with:
      system: >-
        Say what one row of this database table stands for, in one short English sentence and then one short Chinese
        sentence. Use the words that business users would. Write nothing else.
  publish:
    use: surefoot.apps.data.catalogue.steps:publish
    after: [tables, relations, dictionaries, operations, descriptions]
