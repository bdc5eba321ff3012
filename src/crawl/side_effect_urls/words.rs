//! The words of a command to leave, cancel or delete, in the web's commonest languages.
//!
//! Each list has a line for English, Spanish, German, Japanese, French, Portuguese, Russian, Italian, Dutch, Polish,
//! Turkish and Chinese. Accents, case and hyphens make no difference, but other spellings are listed.

/// These words mean only logging out, so no crawl requests them.
pub(crate) const LOGGING_OUT: &str = "
    logout log-me-out logoff signout signoff unsubscribe customer-logout
    cerrar-sesión desconectar desconectarse desconexión desloguear desuscribirse darse-de-baja
    abmelden ausloggen abbestellen
    ログアウト サインアウト
    déconnexion déconnecter se-déconnecter désinscription désinscrire se-désinscrire désabonner se-désabonner
    terminar-sessão encerrar-sessão deslogar descadastrar
    выйти отписаться vyjti vyyti
    disconnetti disconnettiti disconnessione disiscriviti
    uitloggen loguit afmelden
    wyloguj wyloguj-się wylogowanie
    çıkış-yap oturumu-kapat güvenli-çıkış
    退出登录 登出";

/// These words for leaving may also be the name of a page.
pub(crate) const LEAVING: &str = "
    leave exit quit disconnect close end unfollow
    salir abandonar cerrar baja
    abmeldung verlassen austreten beenden schließen schliessen
    退会 脱退 退出 終了 taikai
    quitter sortir fermer
    sair encerrar fechar
    выход покинуть закрыть vyhod vykhod vihod
    esci uscire uscita abbandona chiudi
    verlaten uitschrijven sluiten beëindigen
    wyjdź wyjście opuść zamknij wypisz
    çıkış çık ayrıl kapat
    注销 註銷 离开 关闭";

pub(crate) const CANCELLING: &str = "
    cancel deactivate revoke terminate
    cancelar anular desactivar revocar
    kündigen kuendigen stornieren widerrufen deaktivieren abbrechen
    キャンセル 解約 取消 取り消し 取り消す 解除 kaiyaku
    annuler résilier désactiver révoquer
    desativar revogar
    отменить отмена деактивировать otmenit otmena
    annulla annullare disdici disdire disattiva revoca
    annuleren annuleer opzeggen deactiveren intrekken
    anuluj zrezygnuj dezaktywuj
    iptal iptal-et
    退订 撤销";

pub(crate) const DELETING: &str = "
    delete destroy remove trash erase purge
    eliminar borrar suprimir quitar
    löschen loeschen entfernen
    削除 消去 sakujo
    supprimer effacer retirer
    excluir apagar deletar remover
    удалить удаление стереть udalit udalenie
    elimina eliminare cancella cancellare rimuovi
    verwijderen verwijder wissen
    usuń skasuj
    sil kaldır
    删除 刪除 移除";

/// What a site calls the part that belongs to its user.
pub(crate) const ACCOUNTS: &str = "
    account accounts my-account profile user users member membership subscription subscriptions order orders settings
    cuenta mi-cuenta perfil usuario suscripción pedido
    konto mein-konto profil benutzer mitgliedschaft abo abonnement bestellung vertrag
    アカウント 会員 注文 マイページ mypage
    compte mon-compte utilisateur commande
    conta minha-conta assinatura
    аккаунт профиль подписка подписку заказ akkaunt
    profilo utente abbonamento ordine
    mijn-account profiel lidmaatschap bestelling
    moje-konto subskrypcja subskrypcję zamówienie
    hesap hesabı hesabım hesabımı üyelik üyeliği abonelik aboneliği sipariş siparişi
    账户 账号 帳戶 帳號 会员 订阅 订单";

/// What else may stand beside the verb.
pub(crate) const OBJECTS: &str = "
    my me this the all do now confirm session sessions plan booking post comment item message file data group team
    mi el la de todo confirmar sesión reserva comentario datos grupo
    mein meine alle jetzt bestätigen sitzung buchung beitrag kommentar daten gruppe
    を する 投稿 予約
    mon ma mes le tout confirmer réservation commentaire données groupe
    meu minha da tudo sessão dados
    мой мою из все запись комментарий данные аккаунта
    il mio tutto conferma sessione prenotazione commento dati gruppo
    mijn alles sessie boeking reactie gegevens groep
    moje się wszystko sesję rezerwację komentarz dane
    oturumu yorumu tümünü
    我的 全部 评论";
