<?php
/**
 * The page Tools > sitemend.
 *
 * @package sitemend
 */

/**
 * Adds the page, takes its forms, and draws what stands around each tab.
 */
final class Sitemend_Admin_Page {
	/**
	 * Adds the page for a user who may open one of its tabs. WordPress refuses it, and its forms, to anyone else.
	 */
	public static function add_to_menu(): void {
		if ( Sitemend_Admin_Access::may_look() || current_user_can( 'manage_options' ) ) {
			$hook = add_management_page( 'sitemend', 'sitemend', 'read', Sitemend_Admin_View::SLUG, array( self::class, 'show' ) );
			add_action( "load-$hook", array( self::class, 'prepare' ) );
		}
	}

	/**
	 * Takes a form and redirects, so that reloading sends nothing again. Otherwise it adds the style sheet.
	 */
	public static function prepare(): void {
		$task = Sitemend_Decisions::field( 'sitemend_task' );
		if ( '' !== $task ) {
			check_admin_referer( "sitemend_$task" );
			self::take_form( $task )->keep();
			wp_safe_redirect( Sitemend_Admin_View::current_url(), 303 );
			exit;
		}
		wp_register_style( 'sitemend-admin', false, array(), SITEMEND_VERSION );
		wp_add_inline_style( 'sitemend-admin', file_get_contents( __DIR__ . '/../../assets/admin.css' ) );
		wp_enqueue_style( 'sitemend-admin' );
	}

	/**
	 * Prints the page.
	 */
	public static function show(): void {
		$outcome = Sitemend_Admin_Notice::take();
		$state   = Sitemend_Connection::open();
		$site    = is_wp_error( $state ) ? null : new Sitemend_Watched_Site( $state );
		$tabs    = self::tabs( $site );
		$tab     = Sitemend_Admin_View::argument( 'tab' );
		$tab     = isset( $tabs[ $tab ] ) ? $tab : array_key_first( $tabs );

		echo '<div class="wrap sitemend"><h1 class="wp-heading-inline">sitemend</h1>';
		echo $site && $site->may_decide() ? Sitemend_Admin_Html::form( 'sweep', array(), __( 'Check the site now', 'sitemend' ), 'page-title-action' ) : '';
		echo '<hr class="wp-header-end">';
		settings_errors();
		echo $outcome ? $outcome->html( 'sitemend-outcome' ) : '';
		if ( $site ) {
			echo Sitemend_Admin_Access::may_look() ? self::standing( $site ) : '';
		} elseif ( ! $outcome || 'error' !== $outcome->kind ) {
			echo self::not_connected( $state )->html();
		}
		echo self::tab_links( $tabs, (string) $tab );
		if ( 'settings' === $tab ) {
			Sitemend_Settings_Tab::show( $outcome->typed ?? '' );
		} elseif ( null !== $tab ) {
			echo self::tab_content( $site, $tab );
		}
		echo '</div>';
	}

	/**
	 * Does what a form asks for, if the user may.
	 *
	 * @param string $task What the form asks for.
	 */
	private static function take_form( string $task ): Sitemend_Admin_Notice {
		$sets_connection = in_array( $task, array( 'connect', 'disconnect' ), true );
		if ( $sets_connection ? ! Sitemend_Admin_Access::may_connect() : ! Sitemend_Admin_Access::may_look() ) {
			wp_die( esc_html__( 'Sorry, you are not allowed to do that.', 'sitemend' ), '', 403 );
		}
		if ( 'connect' === $task ) {
			return Sitemend_Connection::save( Sitemend_Decisions::field( 'address' ), Sitemend_Decisions::field( 'token' ) );
		}
		if ( 'disconnect' === $task ) {
			return Sitemend_Connection::forget();
		}
		$state = Sitemend_Connection::open();
		if ( is_wp_error( $state ) ) {
			return new Sitemend_Admin_Notice( 'error', __( 'Nothing was changed.', 'sitemend' ) . ' ' . self::not_connected( $state )->text );
		}
		return Sitemend_Decisions::carry_out( new Sitemend_Watched_Site( $state ), $task );
	}

	/**
	 * Says what is wrong with the connection. Its address is an administrator's business.
	 *
	 * @param WP_Error $problem What is wrong.
	 */
	private static function not_connected( WP_Error $problem ): Sitemend_Admin_Notice {
		$is_new = 'sitemend_not_set_up' === $problem->get_error_code();
		$text   = $problem->get_error_message();
		if ( ! Sitemend_Admin_Access::may_connect() ) {
			$text = $is_new ? $text : __( 'The connection to the sitemend daemon does not work just now.', 'sitemend' );
			$text = "$text " . __( 'Ask an administrator to open this page.', 'sitemend' );
		}
		return new Sitemend_Admin_Notice( $is_new ? 'info' : 'error', $text );
	}

	/**
	 * Returns the label of each tab that the user may open.
	 *
	 * @param Sitemend_Watched_Site|null $site The site, if the connection works.
	 * @return string[]
	 */
	private static function tabs( ?Sitemend_Watched_Site $site ): array {
		$tabs = array();
		if ( $site && Sitemend_Admin_Access::may_look() ) {
			$in_review      = $site->state['bugs']['review'];
			$tabs['decide'] = __( 'To decide', 'sitemend' );
			if ( $in_review > 0 || 'review' === $site->state['mode'] ) {
				/* translators: %s: a number. */
				$tabs['approve'] = sprintf( __( 'To approve (%s)', 'sitemend' ), number_format_i18n( $in_review ) );
			}
			$tabs['changes'] = __( 'Changes', 'sitemend' );
		}
		if ( current_user_can( 'manage_options' ) ) {
			$tabs['settings'] = __( 'Settings', 'sitemend' );
		}
		return $tabs;
	}

	/**
	 * Draws the row of tabs.
	 *
	 * @param string[] $tabs    Their labels.
	 * @param string   $current The one that is open.
	 */
	private static function tab_links( array $tabs, string $current ): string {
		$html = '';
		foreach ( $tabs as $tab => $label ) {
			$html .= Sitemend_Admin_Html::link( Sitemend_Admin_View::url( array( 'tab' => $tab ) ), $label, $tab === $current ? 'nav-tab nav-tab-active' : 'nav-tab' );
		}
		return count( $tabs ) > 1 ? "<nav class=\"nav-tab-wrapper wp-clearfix\" aria-label=\"sitemend\">$html</nav>" : '';
	}

	/**
	 * Draws one of the tabs that list something.
	 *
	 * @param Sitemend_Watched_Site $site The site.
	 * @param string                $tab  Its name.
	 */
	private static function tab_content( Sitemend_Watched_Site $site, string $tab ): string {
		if ( 'approve' === $tab ) {
			$html = Sitemend_Approvals_Tab::html( $site );
		} elseif ( 'changes' === $tab ) {
			$html = Sitemend_Changes_Tab::html( $site );
		} else {
			$html = ( new Sitemend_Causes_Tab( $site ) )->html();
		}
		return is_wp_error( $html ) ? ( new Sitemend_Admin_Notice( 'error', $html->get_error_message() ) )->html() : $html;
	}

	/**
	 * Draws when the site was checked, what sitemend may do to it, and anything that keeps it or the user from that.
	 *
	 * @param Sitemend_Watched_Site $site The site.
	 */
	private static function standing( Sitemend_Watched_Site $site ): string {
		$state     = $site->state;
		$modes     = array(
			'detect' => __( 'sitemend only reports what to fix here, and changes nothing.', 'sitemend' ),
			'review' => __( 'sitemend writes only what is approved.', 'sitemend' ),
			'heal'   => __( 'sitemend repairs what it can prove, and leaves the rest to you.', 'sitemend' ),
		);
		$sentences = array( $modes[ $state['mode'] ] );
		if ( $state['last_sweep'] && isset( $state['things_to_fix']['total'] ) ) {
			$total = (int) $state['things_to_fix']['total'];
			/* translators: %s: a number. */
			array_unshift( $sentences, sprintf( _n( 'The site has %s thing to fix.', 'The site has %s things to fix.', $total, 'sitemend' ), number_format_i18n( $total ) ) );
		}
		if ( 'sweeping' === $state['activity'] ) {
			$sentences[] = __( 'It is checking the site now.', 'sitemend' );
		} elseif ( $state['last_sweep'] ) {
			/* translators: %s: a date and time. */
			$sentences[] = sprintf( __( 'It last checked the site on %s.', 'sitemend' ), Sitemend_Watched_Site::local_time( $state['last_sweep']['ended'] ) );
		}
		$html = Sitemend_Admin_Html::paragraph( implode( ' ', $sentences ) );
		foreach ( self::troubles( $state ) as $text ) {
			$html .= ( new Sitemend_Admin_Notice( 'warning', $text ) )->html();
		}
		return $site->may_decide() ? $html : $html . ( new Sitemend_Admin_Notice( 'info', $site->obstacle() ) )->html();
	}

	/**
	 * Lists what keeps the daemon from checking or repairing the site.
	 *
	 * @param array $state What the daemon says of the site.
	 * @return string[]
	 */
	private static function troubles( array $state ): array {
		$titles   = array(
			'sweep'  => __( 'The last check of the site failed.', 'sitemend' ),
			'heal'   => __( 'sitemend could not make its repairs.', 'sitemend' ),
			'ledger' => __( 'The daemon cannot read its records of this site.', 'sitemend' ),
		);
		$troubles = array();
		foreach ( array_intersect_key( $state['troubles'], $titles ) as $step => $why ) {
			$troubles[] = $titles[ $step ] . ' ' . ( Sitemend_Admin_Access::may_connect() ? Sitemend_Admin_Html::sentence( $why ) : __( 'An administrator sees why on this page.', 'sitemend' ) );
		}
		if ( $state['outage'] ) {
			$troubles[] = __( 'Much of the site, or of what it links to, seems to be down. Dead links are not repaired until that is over.', 'sitemend' );
		}
		if ( 'detect' !== $state['mode'] && $state['bugs']['todo'] > 0 && $state['repairs']['today'] >= $state['repairs']['cap'] ) {
			$troubles[] = __( 'sitemend has made as many repairs as it may in a day. The rest, approved ones too, must wait.', 'sitemend' );
		}
		return $troubles;
	}
}
