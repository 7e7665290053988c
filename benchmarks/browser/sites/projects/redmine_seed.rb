# Fills an empty Redmine. The cases and tasks depend on the ids, so add records only at the end.

ActiveJob::Base.queue_adapter = :inline
Redmine::DefaultData::Loader.load("fr")
Setting.app_title = "Suivi des projets"
Setting.welcome_text = "Bienvenue sur l'outil de suivi de la coopérative."
Setting.default_language = "fr"
Setting.force_default_language_for_anonymous = "1"
Setting.force_default_language_for_loggedin = "1"
Setting.notified_events = []

USERS = [
  %w[operateur Opérateur Principal],
  %w[dev1 Dev Serveur],
  %w[dev2 Dev Mobile],
  %w[recette Recette Web],
  %w[recette2 Recette Mobile],
  %w[support Support Clients],
  %w[stagiaire Stagiaire Printemps],
  %w[stagiaire2 Stagiaire Automne],
  %w[graphiste Graphiste Externe],
].to_h do |login, firstname, lastname|
  user = login == "operateur" ? User.find_by!(login: "admin") : User.new
  user.login = login
  user.password = ENV.fetch("REDMINE_PASSWORD")
  user.update!(firstname: firstname, lastname: lastname, mail: "#{login}@example.org",
               language: "fr", must_change_passwd: false)
  [login, user]
end
User.current = USERS["operateur"]
["Équipe technique", "Équipe de recette"].each { |name| Group.create!(name: name) }

manager, developer, reporter = Role.givable.to_a
bug, feature, help = Tracker.sorted.to_a
fresh, started, resolved, _feedback, closed = IssueStatus.sorted.to_a
low, normal, high, urgent = IssuePriority.active.to_a
design, development = TimeEntryActivity.shared.active.to_a

portal, _archive, mobile, network = [
  ["portail-client", "Portail client", "Factures et contrats en ligne pour les adhérents."],
  ["portail-client-2019", "Portail client 2019", "Ancienne version, gardée pour mémoire."],
  ["appli-mobile", "Application mobile", "Relevés et alertes sur téléphone."],
  ["infrastructure", "Infrastructure", "Serveurs, sauvegardes et réseau."],
  ["portail-fournisseurs", "Portail fournisseurs", "Dépôt des devis et des bons de livraison."],
].map do |identifier, name, description|
  Project.create!(identifier: identifier, name: name, description: description,
                  trackers: Tracker.all,
                  enabled_module_names: %w[issue_tracking time_tracking news documents wiki
                                           calendar gantt])
end

{
  portal => { "operateur" => manager, "dev1" => developer, "dev2" => developer,
              "recette" => reporter, "support" => reporter, "stagiaire" => developer },
  mobile => { "operateur" => manager, "dev1" => developer, "dev2" => developer,
              "recette2" => reporter },
  network => { "operateur" => manager, "dev1" => developer, "support" => developer },
}.each do |project, roles|
  roles.each { |login, role| Member.create!(project: project, user: USERS[login], roles: [role]) }
end

v1, v11, v2, beta = [
  [portal, "Version 1.1", "2024-04-30", "Corrections de la facturation"],
  [portal, "Version 1.1.1", "2024-05-31", "Correctifs urgents"],
  [portal, "Version 2.0", "2024-11-29", "Nouvel espace adhérent"],
  [mobile, "Bêta publique", "2024-09-16", "Premiers essais hors de l'équipe"],
].map do |project, name, date, description|
  Version.create!(project: project, name: name, effective_date: date, description: description)
end
billing, accounts, display = ["Facturation", "Comptes", "Affichage"].map do |name|
  IssueCategory.create!(project: portal, name: name)
end

issues = [
  [portal, feature, "Export PDF des factures", started, high, "dev1", v1, billing],
  [portal, feature, "Export PDF des factures groupées", fresh, normal, nil, v2, billing],
  [portal, feature, "Export CSV des factures", resolved, normal, "dev1", v1, billing],
  [portal, bug, "TVA mal arrondie sur les avoirs", started, urgent, "dev1", v11, billing],
  [portal, bug, "Lien de réinitialisation expiré trop tôt", resolved, high, "dev2", v1, accounts],
  [portal, bug, "Menu tronqué sur tablette", fresh, low, "stagiaire", v2, display],
  [portal, help, "Fusionner deux comptes adhérents", fresh, normal, "support", nil, accounts],
  [portal, bug, "Logo flou dans l'en-tête", closed, low, "stagiaire", v1, display],
  [portal, feature, "Thème sombre", started, low, "stagiaire", v2, display],
  [portal, bug, "Adresse de facturation non enregistrée", resolved, high, "dev2", v11, accounts],
  [portal, feature, "Paiement par prélèvement", fresh, high, "dev2", v2, billing],
  [mobile, bug, "Plantage à l'ouverture d'un relevé", started, urgent, "dev2", beta],
  [mobile, feature, "Alertes de consommation", started, normal, "dev2", beta],
  [mobile, feature, "Alertes de coupure", fresh, normal, "dev1", beta],
  [mobile, bug, "Clavier masquant le champ de saisie", resolved, normal, "dev2", beta],
  [network, help, "Renouveler le certificat du portail", fresh, high, "support"],
  [network, bug, "Sauvegarde nocturne incomplète", started, urgent, "dev1"],
].map do |project, tracker, subject, status, priority, assignee, version, category|
  Issue.create!(project: project, tracker: tracker, subject: subject, status: status,
                priority: priority, author: User.current, assigned_to: USERS[assignee],
                fixed_version: version, category: category, start_date: "2024-03-04",
                description: "Point relevé lors de la réunion de suivi de mars.")
end

[["recette", "Le pied de page manque à partir de la deuxième feuille."],
 ["dev1", "Corrigé sur le serveur d'essai, à vérifier."]].each do |login, note|
  issue = Issue.find(issues[0].id)
  issue.init_journal(USERS[login], note)
  issue.save!
end
IssueRelation.create!(issue_from: issues[0].reload, issue_to: issues[1].reload,
                      relation_type: "relates")

[
  [1, "dev1", 3, design, "Maquette de la facture"],
  [1, "dev1", 5.5, development, "Génération du document"],
  [3, "dev1", 2, development, "Choix du séparateur"],
  [4, "dev1", 1.5, development, "Tests des arrondis"],
  [9, "stagiaire", 4, design, "Palette de couleurs"],
  [12, "dev2", 7, development, "Analyse des journaux"],
  [13, "dev2", 4, design, "Seuils d'alerte"],
  [13, "dev2", 3.5, development, "Envoi des notifications"],
  [13, "dev1", 3, development, "Calcul côté serveur"],
  [14, "dev1", 6, design, "Zones de coupure"],
  [14, "dev1", 2, development, "Carte des zones"],
  [15, "dev2", 1, development, "Défilement du formulaire"],
].each_with_index do |(id, login, hours, activity, comment), day|
  TimeEntry.create!(issue: Issue.find(id), user: USERS[login], author: USERS[login], hours: hours,
                    activity: activity, comments: comment, spent_on: Date.new(2024, 3, 5 + day))
end

wiki = portal.reload.wiki || Wiki.create!(project: portal, start_page: "Wiki")
{
  "Guide d'installation" => "h1. Guide d'installation\n\nCopier les réglages, puis migrer la base.",
  "Guide de recette" => "h1. Guide de recette\n\nRejouer les parcours de facturation.",
  "Wiki" => "h1. Documentation du portail\n\nTout ce qu'il faut pour livrer une version.\n\n" \
            "h2. Guides\n\n* [[Guide d'installation]]\n* [[Guide de recette]]\n\n" \
            "h2. Astreinte\n\nLe support répond de 8 h à 18 h.",
}.each do |title, text|
  page = WikiPage.new(wiki: wiki, title: title)
  page.save_with_content(WikiContent.new(text: text, author: User.current)) or raise title
end

["Mise en ligne de la version 1.0", "Maintenance du samedi matin"].each do |title|
  News.create!(project: portal, author: User.current, title: title,
               description: "Le portail sera indisponible pendant une heure.")
end
